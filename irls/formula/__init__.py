"""A formula and its columns, turned into a plain spec and then into design matrices."""
