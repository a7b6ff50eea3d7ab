"""`python -m relbuilder` is the `relbuilder` command."""

from relbuilder.shell import main

if __name__ == "__main__":
    raise SystemExit(main())
