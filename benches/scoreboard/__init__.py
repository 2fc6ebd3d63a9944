"""The scoreboard: some hundreds of seeded problems, on which every default of `fit` is judged."""
