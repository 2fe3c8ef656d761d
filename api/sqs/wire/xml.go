package wire

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"unicode/utf8"
)

func (queryProtocol) Result(header http.Header, action, requestID string, result any) []byte {
	return encodeXML(header, action+"Response", func(d *document) {
		if _, none := result.(*Empty); !none {
			d.value(&field{name: action + "Result"}, reflect.ValueOf(result))
		}
		d.element("ResponseMetadata", func() { d.text("RequestId", requestID) })
	})
}

func (queryProtocol) Failure(header http.Header, requestID string, failure *Error) []byte {
	return encodeXML(header, "ErrorResponse", func(d *document) {
		d.element("Error", func() {
			d.text("Type", failure.party())
			d.text("Code", failure.Code)
			d.text("Message", failure.Message)
			d.WriteString("<Detail/>")
		})
		d.text("RequestId", requestID)
	})
}

func encodeXML(header http.Header, root string, content func(*document)) []byte {
	header.Set("Content-Type", "text/xml")
	var d document
	d.WriteString(`<?xml version="1.0"?><` + root + ` xmlns="http://queue.amazonaws.com/doc/2012-11-05/">`)
	content(&d)
	d.tag("</", root)
	return d.Bytes()
}

// document is XML in the making. encoding/xml can write neither maps nor &quot;.
type document struct{ bytes.Buffer }

func (d *document) tag(opening, name string) {
	d.WriteString(opening)
	d.WriteString(name)
	d.WriteByte('>')
}

func (d *document) element(name string, content func()) {
	d.tag("<", name)
	content()
	d.tag("</", name)
}

// value flattens a collection: each member is an element of the field's name.
func (d *document) value(f *field, v reflect.Value) {
	switch kind := v.Kind(); {
	case f.optional && v.IsZero():
	case kind == reflect.Pointer:
		d.value(&field{name: f.name}, v.Elem())
	case kind == reflect.String:
		d.text(f.name, v.String())
	case v.Type() == bytesType:
		d.text(f.name, base64.StdEncoding.EncodeToString(v.Bytes()))
	case kind == reflect.Slice:
		for i := range v.Len() {
			d.value(f, v.Index(i))
		}
	case kind == reflect.Map:
		d.pairs(f, v)
	case kind == reflect.Struct:
		d.element(f.name, func() {
			for _, inner := range fieldsOf(v.Type()) {
				d.value(inner, v.FieldByIndex(inner.index))
			}
		})
	default:
		d.text(f.name, fmt.Sprint(v.Interface()))
	}
}

func (d *document) pairs(f *field, v reflect.Value) {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) })
	for _, key := range keys {
		d.element(f.name, func() {
			d.text(f.key, key.String())
			d.value(&field{name: "Value"}, v.MapIndex(key))
		})
	}
}

// entities has CR, since a parser would turn a literal one into LF.
var entities = [utf8.RuneSelf]string{'<': "&lt;", '>': "&gt;", '&': "&amp;", '"': "&quot;", '\r': "&#xD;"}

func (d *document) text(name, text string) {
	d.Grow(len(text))
	d.tag("<", name)
	for _, r := range text {
		switch {
		case !isCharacter(r):
			d.WriteRune(utf8.RuneError)
		case r < utf8.RuneSelf && entities[r] != "":
			d.WriteString(entities[r])
		default:
			d.WriteRune(r)
		}
	}
	d.tag("</", name)
}
