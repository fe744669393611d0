package filter

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// lineEnds are the characters that end a line in Java, besides the pair CR LF.
const lineEnds = "\n\r\u0085\u2028\u2029"

// compileRegex returns a search for a Java pattern, compiled with DOTALL. It
// refuses whatever it cannot give Java's exact meaning.
func compileRegex(pattern string, ignoreCase bool) (predicate, error) {
	t := translator{rest: pattern, flags: regexFlags{ignoreCase: ignoreCase, dotAll: true}}
	for t.rest != "" && t.err == nil {
		t.element()
	}
	if t.err != nil {
		return nil, t.err
	}
	tree, err := syntax.Parse(t.out.String(), syntax.Perl)
	if problem := (*syntax.Error)(nil); errors.As(err, &problem) {
		return nil, unsupported(problem.Code.String()) // its text would show the translation
	}
	if t.dollar && (t.endOfText || !endsLast(tree, true)) {
		return nil, unsupported(`a $ or \Z that is not last, or is used with \z`)
	}
	if countsStart(tree, false) {
		return nil, unsupported("a ^ inside a counted repetition")
	}
	re, err := regexp.Compile(t.out.String())
	if err != nil {
		return nil, err
	}
	if !t.dollar {
		return re.Match, nil
	}
	// Java's $ also matches before a final line end.
	return func(text []byte) bool {
		line := withoutLineEnd(text)
		return re.Match(text) || len(line) < len(text) && re.Match(line)
	}, nil
}

func unsupported(what string) error {
	return fmt.Errorf("cannot match as Java would without a server (%s); rewrite the pattern", what)
}

func withoutLineEnd(text []byte) []byte {
	if line, found := bytes.CutSuffix(text, []byte("\r\n")); found {
		return line
	}
	if last, size := utf8.DecodeLastRune(text); strings.ContainsRune(lineEnds, last) {
		return text[:len(text)-size]
	}
	return text
}

// endsLast reports whether nothing can follow any $ of re. last says that
// nothing follows re.
func endsLast(re *syntax.Regexp, last bool) bool {
	for i, sub := range re.Sub {
		closes := re.Op == syntax.OpAlternate || re.Op == syntax.OpQuest || re.Op == syntax.OpConcat && i == len(re.Sub)-1
		if !endsLast(sub, last && closes) {
			return false
		}
	}
	return last || re.Op != syntax.OpEndText
}

// countsStart reports whether a ^ lies inside {n,m}. Java leaves such a loop
// after an empty round, and Go does not.
func countsStart(re *syntax.Regexp, counted bool) bool {
	for _, sub := range re.Sub {
		if countsStart(sub, counted || re.Op == syntax.OpRepeat) {
			return true
		}
	}
	return counted && re.Op == syntax.OpBeginText
}

type regexFlags struct{ ignoreCase, dotAll bool }

// translator rewrites a Java pattern in Go's syntax. It writes no flags, since
// Java folds the case of ASCII alone and has more line ends.
type translator struct {
	rest       string
	out        strings.Builder
	flags      regexFlags
	outer      []regexFlags // of the open groups
	repeatable bool         // a quantifier may come next
	dollar     bool
	endOfText  bool
	err        error
}

func (t *translator) refuse(what string) {
	if t.err == nil {
		t.err = unsupported(what)
	}
}

func (t *translator) accept(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) next() rune {
	if t.rest == "" {
		t.refuse("an unexpected end")
	}
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r
}

// through returns the text before the next delimiter, and passes both.
func (t *translator) through(delimiter string) string {
	text, rest, found := strings.Cut(t.rest, delimiter)
	if t.rest = rest; !found {
		t.refuse("a missing " + delimiter)
	}
	return text
}

func (t *translator) write(text string, repeatable bool) {
	t.out.WriteString(text)
	t.repeatable = repeatable
}

func (t *translator) element() {
	switch {
	case t.accept("^"), t.accept(`\A`):
		t.write(`\A`, false)
	case t.accept("$"), t.accept(`\Z`):
		t.dollar = true
		t.write(`\z`, false)
	case t.accept(`\z`):
		t.endOfText = true
		t.write(`\z`, false)
	case t.accept("|"):
		t.write("|", false)
	case t.accept("("):
		t.group()
	case t.accept(")"):
		if last := len(t.outer) - 1; last >= 0 {
			t.flags, t.outer = t.outer[last], t.outer[:last]
		} else {
			t.refuse("an unmatched )")
		}
		t.write(")", true)
	case t.accept("["):
		t.class()
	case t.accept("."):
		if t.flags.dotAll {
			t.write(`[\x00-\x{10FFFF}]`, true)
		} else {
			t.write("[^"+lineEnds+"]", true)
		}
	case t.accept(`\Q`):
		var text string
		text, t.rest, _ = strings.Cut(t.rest, `\E`)
		for _, r := range text {
			t.write("["+t.span(r, r)+"]", true)
		}
	case strings.ContainsAny(t.rest[:1], "*+?{"):
		t.quantifier()
	default:
		set, r := t.character()
		if set == "" {
			set = t.span(r, r)
		}
		t.write("["+set+"]", true)
	}
}

func (t *translator) quantifier() {
	text := string(t.next())
	if text == "{" {
		low, high, ranged := strings.Cut(t.through("}"), ",")
		text += t.count(low)
		if ranged {
			text += ","
		}
		if high != "" {
			text += t.count(high)
		}
		text += "}"
	}
	switch {
	case !t.repeatable:
		t.refuse("a " + text + " with nothing to repeat")
	case t.accept("+"):
		t.refuse("the possessive quantifier " + text + "+")
	}
	t.accept("?") // reluctance does not change whether there is a match
	t.write(text, false)
}

func (t *translator) count(digits string) string {
	n, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		t.refuse("invalid repeat count")
	}
	return strconv.FormatUint(n, 10)
}

func (t *translator) group() {
	outer := t.flags
	switch {
	case !t.accept("?"):
	case t.accept("="), t.accept("!"), t.accept("<="), t.accept("<!"):
		t.refuse("lookahead or lookbehind")
	case t.accept(">"):
		t.refuse("an atomic group")
	case t.accept("<"):
		t.through(">") // the group's name
	default:
		for on := true; t.err == nil && !t.accept(":"); {
			switch flag := t.next(); {
			case flag == ')':
				t.repeatable = false
				return
			case flag == '-' && on:
				on = false
			case flag == 'i':
				t.flags.ignoreCase = on
			case flag == 's':
				t.flags.dotAll = on
			default:
				t.refuse(fmt.Sprintf("the flag %q", flag))
			}
		}
	}
	t.outer = append(t.outer, outer)
	t.write("(?:", false)
}

func (t *translator) class() {
	t.write("[", false)
	if t.accept("^") {
		t.write("^", false)
	}
	for first := true; t.err == nil && (first || !t.accept("]")); first = false {
		if t.accept("[") || t.accept("&&") {
			t.refuse("a union or intersection of classes")
		}
		set, low := t.character()
		if set == "" {
			high := low
			if !strings.HasPrefix(t.rest, "-]") && !strings.HasPrefix(t.rest, "-[") && t.accept("-") {
				if set, high = t.character(); set != "" || high < low {
					t.refuse("an invalid range")
				}
			}
			if high > 0xFFFF || low < 0xD800 && high > 0xD800 {
				// Some versions of Java would match half of a surrogate pair.
				t.refuse("a class with surrogates or characters above U+FFFF")
			}
			set = t.span(low, high)
		}
		t.write(set, false)
	}
	t.write("]", true)
}

// span returns the members of a class for low to high, in both cases if need be.
func (t *translator) span(low, high rune) string {
	set := fmt.Sprintf(`\x{%X}-\x{%X}`, low, high)
	for r := max(low, 'A'); t.flags.ignoreCase && r <= min(high, 'z'); r++ {
		if unicode.IsLetter(r) {
			set += string(r ^ ('a' - 'A'))
		}
	}
	return set
}

// character reads one character, or an escape that stands for a set. A set is
// returned as members of a class.
func (t *translator) character() (set string, r rune) {
	if r = t.next(); r != '\\' {
		return "", r
	}
	switch r = t.next(); r {
	case 'd', 'D', 'w', 'W':
		return `\` + string(r), 0
	case 's':
		return "[:space:]", 0 // Go's \s lacks the vertical tab
	case 'S':
		return "[:^space:]", 0
	case 'p':
		return "[:" + t.posixClass() + ":]", 0
	case 'P':
		return "[:^" + t.posixClass() + ":]", 0
	case 'a', 'e', 'f', 'n', 'r', 't':
		return "", rune("\a\x1B\f\n\r\t"[strings.IndexRune("aefnrt", r)])
	case 'u':
		return "", t.hex(string([]rune{t.next(), t.next(), t.next(), t.next()}))
	case 'x':
		if t.accept("{") {
			return "", t.hex(t.through("}"))
		}
		return "", t.hex(string([]rune{t.next(), t.next()}))
	}
	if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
		t.refuse(`the escape \` + string(r))
	}
	return "", r
}

func (t *translator) hex(digits string) rune {
	n, err := strconv.ParseUint(digits, 16, 21)
	if err != nil || n > unicode.MaxRune || utf16.IsSurrogate(rune(n)) {
		t.refuse(fmt.Sprintf("the character code %q", digits))
	}
	return rune(n)
}

// posixClass reads the name of an ASCII class. Unicode's classes change with the
// version of Java.
func (t *translator) posixClass() string {
	name := string(t.next())
	if name == "{" {
		name = t.through("}")
	}
	switch name {
	case "ASCII", "Alnum", "Alpha", "Blank", "Cntrl", "Digit", "Graph", "Print", "Punct", "Space", "XDigit":
	case "Lower", "Upper":
		if t.flags.ignoreCase {
			t.refuse("the class " + name + " while case is ignored")
		}
	default:
		t.refuse(fmt.Sprintf("the class %q", name))
	}
	return strings.ToLower(name)
}
