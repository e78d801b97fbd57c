"""`python -m chainbound`."""

from chainbound.cli import main

main()
