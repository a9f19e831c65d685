"""The methods that cdva-evaluate can run: ours, the papers' and rivals'."""
