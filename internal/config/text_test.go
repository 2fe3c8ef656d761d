package config

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"
)

func toUTF16(order binary.AppendByteOrder, text string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

func TestFilesReadAlikeHoweverTheyWereSaved(t *testing.T) {
	const yaml = "# Zürich\nname: zürich-1\n\ncluster_key_file: key\njoin:\n  - a:1\n  - b:2\n"
	saved := func(save func(string) string) input {
		return input{yaml: save(yaml), files: map[string]string{"key": save(testKey + "\n")}}
	}
	replace := func(ending string) func(string) string {
		return func(s string) string { return strings.ReplaceAll(s, "\n", ending) }
	}
	want := saved(replace("\n")).mustLoad(t)
	wantEqual(t, "clean", []any{want.Name, want.Join, strings.Join(want.ClusterKeys.Strings(), "")}, []any{"zürich-1", []string{"a:1", "b:2"}, testKey})
	for name, save := range map[string]func(string) string{
		"CRLF":             replace("\r\n"),
		"CR":               replace("\r"),
		"trailing blanks":  replace(" \t\u00a0\n"),
		"no final newline": strings.TrimSpace,
		"no-break spaces":  strings.NewReplacer(" ", "\u00a0").Replace,
		"BOM":              func(s string) string { return "\uFEFF" + s },
		"UTF-16LE":         func(s string) string { return toUTF16(binary.LittleEndian, "\uFEFF"+replace("\r\n")(s)) },
		"UTF-16BE":         func(s string) string { return toUTF16(binary.BigEndian, "\uFEFF"+s) },
		"UTF-16LE, no BOM": func(s string) string { return toUTF16(binary.LittleEndian, s) },
		"UTF-16BE, no BOM": func(s string) string { return toUTF16(binary.BigEndian, s) },
	} {
		wantEqual(t, name, saved(save).mustLoad(t), want)
	}
}

func TestAFileThatSaysNothingGivesTheDefaults(t *testing.T) {
	want := input{}.mustLoad(t)
	for _, contents := range []string{"", "\n\t\n", "\uFEFF", "\xff\xfe", "# name: a\n", "---\n", "{}", "name:\njoin: []\n---\n"} {
		wantEqual(t, contents, input{flags: "-c empty", files: map[string]string{"empty": contents}}.mustLoad(t), want)
	}
}
