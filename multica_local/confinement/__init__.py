"""Works out what confined work may touch. `policy.py` is the one place, whichever sandbox then enforces it."""
