"""Every stored format, with its migrations. Code past this package sees only the current versions."""
