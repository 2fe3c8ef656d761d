package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"path"
	"slices"
	"strings"
	"time"
)

// file is a member of an archive.
type file struct {
	path       string
	data       []byte
	executable bool
}

// stamp is every member's time. It is not zero, which tar warns of.
var stamp = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// pack returns a .tar.gz that unpacks into the one directory root.
func pack(root string, files []file) ([]byte, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	w := &tarWriter{tar.NewWriter(compressor), map[string]bool{".": true}}
	for _, f := range slices.SortedFunc(slices.Values(files), func(a, b file) int { return strings.Compare(a.path, b.path) }) {
		if err := w.addFile(root, f); err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.Close(), compressor.Close())
	return packed.Bytes(), err
}

type tarWriter struct {
	*tar.Writer
	dirs map[string]bool // those that are written
}

func (w *tarWriter) addFile(root string, f file) error {
	header := &tar.Header{Name: path.Join(root, f.path), Size: int64(len(f.data)), Mode: 0o644, ModTime: stamp}
	if f.executable {
		header.Mode = 0o755
	}
	if err := w.addDir(path.Dir(header.Name)); err != nil {
		return err
	}
	if err := w.WriteHeader(header); err != nil {
		return err
	}
	_, err := w.Write(f.data)
	return err
}

func (w *tarWriter) addDir(dir string) error {
	if w.dirs[dir] {
		return nil
	}
	w.dirs[dir] = true
	if err := w.addDir(path.Dir(dir)); err != nil {
		return err
	}
	return w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: dir + "/", Mode: 0o755, ModTime: stamp})
}
