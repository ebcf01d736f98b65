def clip(text: str, limit: int) -> str:
    """Keeps both ends of an overlong text: a command is named at the start, and its error at the end."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[clipped {len(text) - 2 * half:,} characters]\n{text[-half:]}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
