package message

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/flotillamq/flotilla/api/sqs/wire"
)

const (
	stringType, numberType, binaryType = "String", "Number", "Binary"

	// maxNameLength is for an attribute's name, and for its type.
	maxNameLength = 256

	allowedCharacters = "Valid unicode characters are #x9 | #xA | #xD | #x20 to #xD7FF | #xE000 to #xFFFD | #x10000 to #x10FFFF."
)

// baseType is the type without its label.
func baseType(a wire.Attribute) string {
	base, _, _ := strings.Cut(string(a.DataType), ".")
	return base
}

func checkAttribute(name string, a wire.Attribute) error {
	if problem := cmp.Or(nameProblem(name), typeProblem(a), valueProblem(a)); problem != "" {
		return wire.InvalidParameterValue.Errorf("Message (user) attribute %.300q is invalid: %s", name, problem)
	}
	return nil
}

func nameProblem(name string) string {
	foreign := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.", r)
	}
	first, _, dotted := strings.Cut(name, ".")
	switch {
	case name == "" || utf8.RuneCountInString(name) > maxNameLength || strings.ContainsFunc(name, foreign):
		return "its name must have 1 to 256 letters, digits, hyphens, underscores or dots."
	case first == "" || strings.HasSuffix(name, ".") || strings.Contains(name, ".."):
		return "its name cannot start or end with a dot, or have two in a row."
	case dotted && (strings.EqualFold(first, "AWS") || strings.EqualFold(first, "Amazon")):
		return "names that start with AWS. or Amazon. are reserved."
	}
	return ""
}

func typeProblem(a wire.Attribute) string {
	base, full := baseType(a), string(a.DataType)
	switch {
	case base != stringType && base != numberType && base != binaryType || full == base+".":
		return "its type must be String, Number or Binary, which a dot and a label may follow."
	case utf8.RuneCountInString(full) > maxNameLength || !wire.IsText(full):
		return "its type must be text of at most 256 characters."
	}
	return ""
}

func valueProblem(a wire.Attribute) string {
	switch base := baseType(a); {
	case base == binaryType && (len(a.BinaryValue) == 0 || a.StringValue != ""):
		return "its type needs a non-empty BinaryValue, and no other."
	case base != binaryType && (a.StringValue == "" || len(a.BinaryValue) > 0):
		return "its type needs a non-empty StringValue, and no other."
	case !wire.IsText(string(a.StringValue)):
		return "its value has invalid characters. " + allowedCharacters
	case base == numberType && !isNumber(string(a.StringValue)):
		return "its value must be a number of at most 38 significant digits, between 10^-128 and 10^126 in magnitude."
	}
	return ""
}

var decimal = regexp.MustCompile(`^[+-]?(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,9}))?$`)

func isNumber(text string) bool {
	const maxDigits, minMagnitude, maxMagnitude = 38, -128, 126
	parts := decimal.FindStringSubmatch(text)
	if parts == nil || parts[1]+parts[2] == "" {
		return false
	}
	digits := strings.TrimLeft(parts[1]+parts[2], "0")
	exponent, _ := strconv.Atoi(parts[3]) // zero if there is none
	magnitude, significant := exponent+len(digits)-len(parts[2])-1, strings.TrimRight(digits, "0")
	inRange := magnitude >= minMagnitude && (magnitude < maxMagnitude || magnitude == maxMagnitude && significant == "1")
	return digits == "" || len(significant) <= maxDigits && inRange
}
