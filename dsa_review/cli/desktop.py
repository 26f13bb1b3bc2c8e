"""The command that puts the app into the desktop's menu."""

import typer


def install_menu_entry() -> None:
    """Add DSA Review to your applications menu, and open project files with it."""
    from dsa_review.desktop_entry import install_entry

    typer.echo(install_entry())
