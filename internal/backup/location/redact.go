package location

// Redact is Redacted for text. What is no location may be a mistyped secret, so it yields nothing.
func Redact(text string) string {
	l, err := Parse(text)
	if err != nil {
		return ""
	}
	return l.Redacted()
}
