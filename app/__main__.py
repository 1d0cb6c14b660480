from neurules.cli import main

main()
