package config

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const maxFileBytes = 1 << 20

// readText returns a file as UTF-8, without what editors add unasked: a byte
// order mark, carriage returns and blanks at the ends of lines.
func readText(path string) (string, error) {
	raw, err := readBounded(path)
	if err != nil {
		return "", err
	}
	text := strings.TrimLeft(decode(raw), "\uFEFF")
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	for i, line := range lines {
		if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
			return "", fmt.Errorf("%s line %d is not plain text: save the file as UTF-8", path, i+1)
		}
		lines[i] = strings.TrimRightFunc(line, unicode.IsSpace)
	}
	return strings.Join(lines, "\n"), nil
}

func readBounded(path string) (raw []byte, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	raw, err = io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(raw) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %dMB", path, maxFileBytes>>20)
	}
	return raw, err
}

// decode knows UTF-16 by its byte order mark, or else by the zero byte that
// comes with an ASCII first character.
func decode(raw []byte) string {
	var order binary.ByteOrder
	switch {
	case len(raw) < 2 || len(raw)%2 != 0:
		return string(raw)
	case bytes.HasPrefix(raw, []byte{0xFF, 0xFE}) || raw[1] == 0:
		order = binary.LittleEndian
	case bytes.HasPrefix(raw, []byte{0xFE, 0xFF}) || raw[0] == 0:
		order = binary.BigEndian
	default:
		return string(raw)
	}
	units := make([]uint16, len(raw)/2)
	for i := range units {
		units[i] = order.Uint16(raw[2*i:])
	}
	return string(utf16.Decode(units))
}
