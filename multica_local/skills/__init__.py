"""Skills: folders with a SKILL.md, copied into the home from where the user keeps them."""
