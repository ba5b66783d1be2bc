"""Users' data, of any kind and type, as a private snapshot of plain columns."""
