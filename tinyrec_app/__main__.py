from tinyrec_app.cli.main import main

if __name__ == "__main__":
    main()
