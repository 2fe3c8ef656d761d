package disk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"runtime/debug"

	"github.com/flotillamq/flotilla/store/vfs"
)

// Bolt's file format 2, which is in the machine's byte order.
const (
	pageHeaderSize = 16 // number (8), kind (2), count of elements (2), overflow pages (4)
	elementSize    = 16
	bucketSize     = 16 // root page (8), sequence (8)

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10
	bucketFlag   = 0x01
	// longCount in a freelist's header says that its first element is the count.
	longCount = 0xffff
)

var native = binary.NativeEndian

// root is one of the two pages that Bolt writes in turn to commit.
type root struct {
	pageSize, tree, freelist, pages, transaction uint64
}

// guardPages runs f, which uses Bolt. Bolt trusts its pages, and meets a damaged
// one with a panic or a memory fault.
func guardPages(path string, f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = vfs.Damaged(path, "Bolt cannot follow its pages: %v", cause)
		}
	}()
	return f()
}

// readRoot verifies both root pages, and returns the newer. Bolt itself takes a bad
// one for a torn write and silently uses the other, which after a flipped bit would
// undo an acknowledged entry or a vote.
func readRoot(path string, file io.ReaderAt) (newer root, err error) {
	const pageSizeAt, treeAt, freelistAt, pagesAt, transactionAt, sumAt, end = 24, 32, 48, 56, 64, 72, 80
	var page [end]byte
	for number := range uint64(2) {
		if _, err := file.ReadAt(page[:], int64(number*newer.pageSize)); errors.Is(err, io.EOF) {
			return root{}, vfs.Damaged(path, "it is truncated")
		} else if err != nil {
			return root{}, err
		}
		sum := fnv.New64a()
		_, _ = sum.Write(page[pageHeaderSize:sumAt]) // documented never to fail
		r := root{
			pageSize: uint64(native.Uint32(page[pageSizeAt:])), tree: native.Uint64(page[treeAt:]), freelist: native.Uint64(page[freelistAt:]),
			pages: native.Uint64(page[pagesAt:]), transaction: native.Uint64(page[transactionAt:]),
		}
		if sum.Sum64() != native.Uint64(page[sumAt:]) || r.pageSize < end {
			return root{}, vfs.Damaged(path, "page %d fails its checksum", number)
		}
		if r.transaction >= newer.transaction {
			newer = r
		}
	}
	return newer, nil
}

// checkPages verifies that each page is in the tree or in the freelist at most
// once. guardPages cannot catch what follows otherwise: a loop in the tree
// overflows the stack, a wrong length exhausts the memory, and a page that is both
// free and in use is overwritten.
func checkPages(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	info, err := file.Stat()
	if err != nil {
		return err
	}
	r, err := readRoot(path, file)
	if err != nil {
		return err
	}
	if r.pages > uint64(info.Size())/r.pageSize {
		return vfs.Damaged(path, "it is truncated")
	}
	w := pageWalk{root: r, file: file, seen: make([]bool, r.pages)}
	if err := errors.Join(w.walkTree(r.tree), w.walkFreelist()); err != nil {
		return vfs.Damaged(path, "Bolt cannot follow its pages: %v", err)
	}
	return nil
}

type pageWalk struct {
	root
	file io.ReaderAt
	seen []bool
}

type page struct {
	kind  uint16
	count uint64
	body  []byte
}

func (w *pageWalk) claim(number uint64) error {
	if number < 2 || number >= w.pages || w.seen[number] {
		return fmt.Errorf("page %d is out of range, or has two uses", number)
	}
	w.seen[number] = true
	return nil
}

// read claims and returns a page with its overflow.
func (w *pageWalk) read(number uint64) (page, error) {
	if err := w.claim(number); err != nil {
		return page{}, err
	}
	var header [pageHeaderSize]byte
	offset := int64(number * w.pageSize)
	if _, err := w.file.ReadAt(header[:], offset); err != nil {
		return page{}, err
	}
	if native.Uint64(header[:]) != number {
		return page{}, fmt.Errorf("page %d bears another number", number)
	}
	overflow := uint64(native.Uint32(header[12:]))
	for i := range overflow {
		if err := w.claim(number + 1 + i); err != nil {
			return page{}, err
		}
	}
	p := page{kind: native.Uint16(header[8:]), count: uint64(native.Uint16(header[10:])), body: make([]byte, (1+overflow)*w.pageSize-pageHeaderSize)}
	_, err := w.file.ReadAt(p.body, offset+pageHeaderSize)
	return p, err
}

func (w *pageWalk) walkTree(number uint64) error {
	p, err := w.read(number)
	if err != nil {
		return err
	}
	return w.walkElements(p)
}

func (w *pageWalk) walkElements(p page) (err error) {
	if p.kind != branchPage && p.kind != leafPage || p.count*elementSize > uint64(len(p.body)) {
		return errors.New("a page of the tree has a bad header")
	}
	for i := uint64(0); i < p.count && err == nil; i++ {
		err = w.walkElement(p.kind, p.body[i*elementSize:])
	}
	return err
}

// walkElement is given the page from the element on, since its offset counts from there.
func (w *pageWalk) walkElement(kind uint16, rest []byte) error {
	field := func(i int) uint64 { return uint64(native.Uint32(rest[4*i:])) }
	if kind == branchPage { // offset, key size, page (8)
		if field(0)+field(1) > uint64(len(rest)) {
			return errors.New("a key runs past its page")
		}
		return w.walkTree(native.Uint64(rest[8:]))
	}
	flags, start := field(0), field(1)+field(2) // flags, offset, key size, value size
	if start < elementSize || start+field(3) > uint64(len(rest)) {
		return errors.New("a value runs past its page")
	}
	if flags&bucketFlag == 0 {
		return nil
	}
	return w.walkBucket(rest[start : start+field(3)])
}

// walkBucket follows a bucket to its root page. A small one has none, and holds a leaf inline.
func (w *pageWalk) walkBucket(b []byte) error {
	if len(b) >= bucketSize && native.Uint64(b) != 0 {
		return w.walkTree(native.Uint64(b))
	}
	if len(b) < bucketSize+pageHeaderSize || native.Uint16(b[bucketSize+8:]) != leafPage {
		return errors.New("a bucket has a bad header")
	}
	return w.walkElements(page{kind: leafPage, count: uint64(native.Uint16(b[bucketSize+10:])), body: b[bucketSize+pageHeaderSize:]})
}

func (w *pageWalk) walkFreelist() error {
	p, err := w.read(w.freelist)
	if err != nil {
		return err
	}
	if p.count == longCount {
		p.count, p.body = native.Uint64(p.body), p.body[8:]
	}
	if p.kind != freelistPage || p.count > uint64(len(p.body))/8 {
		return errors.New("the freelist has a bad header")
	}
	for i := uint64(0); i < p.count && err == nil; i++ {
		err = w.claim(native.Uint64(p.body[8*i:]))
	}
	return err
}
