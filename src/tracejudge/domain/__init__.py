"""The product's nouns and the pure logic on them. No I/O."""
