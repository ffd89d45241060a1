"""Questions about topics and tags alike: what changed, what spiked, what it costs, and what people say."""
