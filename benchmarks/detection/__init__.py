"""How many faults the standard suite catches, and how often it cries wolf."""
