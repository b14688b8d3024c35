"""`python -m sdmvsum_flows` is the `sdmvsum` command, for launchers that take a module."""

from sdmvsum_flows.cli import main

if __name__ == "__main__":
    main()
