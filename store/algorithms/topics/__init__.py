"""Topics that keep their ids, and the themes above them."""
