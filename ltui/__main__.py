from ltui.cli import main

main()
