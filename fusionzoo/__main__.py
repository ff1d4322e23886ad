from fusionzoo.cli.main import main

main()
