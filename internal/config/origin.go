package config

// origin is what the loader remembers of one document.
type origin struct {
	// seen is the digest of the latest version, and refusal why that is not in force.
	seen    uint64
	refusal *Problem
	// good is nil until a version has been good.
	good    *manifest
	outline outline
}

// update reads a version that differs from the one before.
func (o *origin) update(document *Document, types *typeTable) {
	seen := document.digest()
	if seen == o.seen {
		return
	}
	o.seen, o.refusal = seen, nil
	m, fault := readDocument(document, types, o.good)
	var problem Problem
	switch whole := (Place{Origin: document.Origin}); {
	case fault != nil:
		problem = fault.in(document.Origin)
	case m == nil:
		problem = whole.warning("the file is empty")
	case o.outline.isCutShort(document.Data):
		problem = whole.fault("the file ends in the middle of a line, as if cut off; if it is whole, end it with a line break")
	default:
		o.good, o.outline = m, outlineOf(document.Data)
		return
	}
	if o.good != nil {
		problem.Message += "; the last good version stays"
	}
	o.refusal = &problem
}

// readDocument returns no manifest and no fault for an empty document.
func readDocument(document *Document, types *typeTable, last *manifest) (*manifest, *fault) {
	if document.Err != nil {
		return nil, &fault{message: "cannot be read: " + document.Err.Error()}
	}
	text, fault := decodeText(document.Data)
	if fault != nil {
		return nil, fault
	}
	if frame, lists := liftLists(text); len(lists) > 0 {
		r := reader{types: types, lists: lists, known: last.entriesByDigest()}
		if m, fault := r.read(document, frame); fault == nil && lists.eachReadOnce() {
			return m, nil
		}
	}
	// Only the whole text tells where a fault is, and what an alias means.
	return (&reader{types: types}).read(document, text)
}
