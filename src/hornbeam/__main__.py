"""`python -m hornbeam`."""

from hornbeam.cli import main

main()
