"""What evaluators have learnt."""
