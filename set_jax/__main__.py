from set_jax.cli.main import main

main()
