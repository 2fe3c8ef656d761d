package main

import (
	"io/fs"
	"strings"
)

// shipped is what goes beside the binary. The rest of deploy builds an image, which takes the
// source, and may hold the secrets of a Compose cluster.
var shipped = []string{"LICENSE", "README.md", "docs", "deploy/helm", "deploy/systemd"}

// readDocuments leaves out the hidden files that editors and file managers drop.
func readDocuments(source fs.FS) (files []file, err error) {
	for _, root := range shipped {
		err := fs.WalkDir(source, root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			hidden := strings.HasPrefix(entry.Name(), ".") && entry.Name() != ".helmignore"
			switch {
			case hidden && entry.IsDir():
				return fs.SkipDir
			case hidden || entry.IsDir():
				return nil
			}
			data, err := fs.ReadFile(source, path)
			files = append(files, file{path: path, data: data})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
