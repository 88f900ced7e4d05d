"""The command line: parse, call the public function, print. Nothing heavy is imported until a command runs."""

from foretell.cli.app import main

__all__ = ["main"]
