"""What the recipes for a user's function, script and Lightning module share."""
