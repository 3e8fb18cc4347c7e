"""Masks, speed, noise, rooms and telephones."""
