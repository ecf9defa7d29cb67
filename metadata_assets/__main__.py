from metadata_assets.cli.main import main

main()
