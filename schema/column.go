package schema

// Column names a whole family, or one column in it.
type Column struct {
	Family string
	// Qualifier is nil for the whole family. An empty one is a column's name.
	Qualifier []byte
}
