package sink

// HFileKeys returns the configuration keys that shape HFile output.
func HFileKeys() []string { return nil }
