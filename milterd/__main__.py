from milterd.cli import main

main()
