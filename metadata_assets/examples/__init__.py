"""Recipes and data that work with no server or account."""
