"""The launcher of felloe, a native program. There is nothing to import here."""
