from retigrade.cli import main

main()
