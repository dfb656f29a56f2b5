"""Times tensord beside its peers. Run it with `./dev bench`."""
