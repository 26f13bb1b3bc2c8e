"""The figures about a project, and the pages that present them."""
