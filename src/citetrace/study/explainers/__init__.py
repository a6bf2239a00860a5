"""DST's rivals. Each is a function from a `Subject` to the words that it says produce the model's answer."""
