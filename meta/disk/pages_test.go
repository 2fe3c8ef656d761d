package disk

import (
	"errors"
	"slices"
	"testing"

	"github.com/flotillamq/flotilla/store/vfs"
)

// Bolt would meet these with no end of recursion, or of allocation, or overwrite a page in use.
func TestPagesThatWouldKillTheProcessAreDamage(t *testing.T) {
	good, r, _ := branchedDatabase(t)
	at := func(image []byte, number uint64) []byte { return image[number*r.pageSize:] }
	tests := map[string]func([]byte){
		"a loop": func(image []byte) {
			for number := range r.pages {
				if p := at(image, number); native.Uint16(p[8:]) == branchPage {
					native.PutUint64(p[pageHeaderSize+8:], number)
				}
			}
		},
		"a vast overflow":    func(image []byte) { native.PutUint32(at(image, r.freelist)[12:], 1<<31) },
		"a free page in use": func(image []byte) { native.PutUint64(at(image, r.freelist)[pageHeaderSize:], r.tree) },
	}
	for name, alter := range tests {
		image := slices.Clone(good)
		alter(image)
		if _, err := openImage(t, image); !errors.Is(err, vfs.ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
