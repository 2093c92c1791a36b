from gtb_platform.cli import main

main()
