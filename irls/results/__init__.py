"""The result that users hold. It is thin: each method is a call into the layers below."""
