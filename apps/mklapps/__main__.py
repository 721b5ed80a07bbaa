from mklapps.cli import main

main()
