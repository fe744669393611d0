package source

import (
	"bytes"
	"fmt"

	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/visibility"
	"github.com/hbmr/hbmr/loss"
)

// addVisibility gives the line's cells the expression in field, for the sink to translate.
func (l *textLines) addVisibility(field []byte) error {
	if len(bytes.TrimSpace(field)) == 0 && !l.options.Java {
		return nil
	}
	tag, err := l.expressions.Get(field)
	l.tags = append(l.tags, tag...)
	return err
}

func (o *TextOptions) visibilityTag(field []byte) (cell.Tags, error) {
	expression, err := visibility.Parse(string(field))
	if err == nil && o.Security.Labels != nil {
		_, err = expression.Encode(o.Security.Labels)
	}
	if err != nil {
		return nil, err
	}
	if !o.Security.Visibility {
		if err := o.Allow.Check(loss.Labels, fmt.Sprintf("the target does not enforce visibility labels, so all its readers would see the cells for %.100s", expression)); err != nil {
			return nil, fatalLineError{err}
		}
	}
	return expression.Named()
}
