package filter

// DropsTags reports whether cells may come out of the filter without their tags.
func (e *Expr) DropsTags() bool { return e != nil && e.has(keyOnly) }
