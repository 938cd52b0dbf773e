"""Flocking by future-state maximisation, after Charlesworth and Turner (PNAS 2019): what flies of it."""
