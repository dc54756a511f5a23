from tracejudge.cli.main import main

main()
