package state

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryDamagedByteAndCutIsNoticed(t *testing.T) {
	t.Parallel()
	good, err := os.ReadFile(samplePath)
	require.NoError(t, err)
	file, err := os.Create(filepath.Join(t.TempDir(), "damaged"))
	require.NoError(t, err)
	defer file.Close()
	for i := range good {
		flipped := slices.Clone(good)
		flipped[i] ^= 0x10
		for _, data := range [][]byte{flipped, good[:i]} {
			_, err := file.WriteAt(data, 0)
			require.NoError(t, err)
			require.NoError(t, file.Truncate(int64(len(data))))
			_, err = loadJournal(file)
			require.Error(t, err, "byte %d", i)
		}
	}
}

func TestUnreadableFileIsReportedAndReplaced(t *testing.T) {
	t.Parallel()
	newer := encodePreamble(preambleSize, preambleSize)
	newer[len(magic)] = 2
	for message, data := range map[string][]byte{"damaged": bytes.Repeat([]byte("junk"), 99), "format version 2": newer} {
		s := openCopy(t, data)
		require.ErrorContains(t, s.Problem(), message)
		saveView(s, service("a", 1, 1))
		s.Close()
		again := open(t, s.folder.dir)
		require.NoError(t, again.Problem())
		requireView(t, again, "e", service("a", 1, 1))
	}
}

func TestWriteCutByACrashLeavesTheViewBefore(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := open(t, dir)
	saveView(s, service("a", 1, 1))
	waitWritten(t, s)
	before := readFile(t, dir)
	s.Save("e", service("a", 2, 1))
	s.Close()
	tail := readFile(t, dir)[len(before):]
	for _, cut := range []int{1, len(tail) / 2, len(tail)} {
		crashed := openCopy(t, slices.Concat(before, tail[:cut]))
		require.NoError(t, crashed.Problem())
		crashed.Save("e", service("b", 1, 1))
		crashed.Close()
		requireView(t, open(t, crashed.folder.dir), "e", service("a", 1, 1), service("b", 1, 1))
	}
}

func TestSecondProcessReadsAndLaterTakesOver(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := open(t, dir)
	saveView(first, service("a", 1, 1))
	waitWritten(t, first)

	second := open(t, dir)
	require.ErrorIs(t, second.Problem(), errInUse)
	requireView(t, second, "e", service("a", 1, 1))
	second.Save("e", service("seconds", 1, 1))
	first.Save("e", service("firsts", 1, 1))
	waitWritten(t, first)
	requireView(t, openCopy(t, readFile(t, dir)), "e", service("a", 1, 1), service("firsts", 1, 1))

	first.Close()
	require.Eventually(t, func() bool { return second.Problem() == nil }, patience, glance)
	requireView(t, openCopy(t, readFile(t, dir)), "e", service("a", 1, 1), service("seconds", 1, 1))
}

func TestUnusableFolderIsReportedAndRetried(t *testing.T) {
	t.Parallel()
	obstacle := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(obstacle, nil, 0o600))
	dir := filepath.Join(obstacle, "state")
	s := open(t, dir)
	require.ErrorIs(t, s.Problem(), syscall.ENOTDIR)
	saveView(s, service("a", 1, 1))
	requireView(t, s, "e", service("a", 1, 1))

	require.NoError(t, os.Remove(obstacle))
	require.Eventually(t, func() bool { return s.Problem() == nil }, patience, glance)
	requireView(t, openCopy(t, readFile(t, dir)), "e", service("a", 1, 1))
}

func TestDeletedFolderIsWrittenAnew(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "state")
	s := open(t, dir)
	saveView(s, service("a", 1, 1))
	waitWritten(t, s)
	require.NoError(t, os.RemoveAll(dir))
	s.Save("e", service("b", 1, 1))
	s.Close()
	requireView(t, open(t, dir), "e", service("a", 1, 1), service("b", 1, 1))
}

// Not parallel: the limit on file size holds for the whole process.
func TestFullDiskKeepsTheOldViewAndCatchesUp(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	saveView(s, service("a", 1, 1), service("b", 1, 1))
	waitWritten(t, s)

	var usual syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: usual.Max}))
	lift := func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) }
	defer lift()
	big := service("big", 1, 1)
	big.Name = string(make([]byte, 2<<20))
	s.Save("e", big)
	require.Eventually(t, func() bool { return s.Problem() != nil }, patience, glance)
	require.ErrorIs(t, s.Problem(), syscall.EFBIG)
	s.Save("e", service("b", 0, 0))
	requireView(t, openCopy(t, readFile(t, dir)), "e", service("a", 1, 1), service("b", 1, 1))

	lift()
	require.Eventually(t, func() bool { return s.Problem() == nil }, patience, glance)
	requireView(t, openCopy(t, readFile(t, dir)), "e", service("a", 1, 1), big)
}

func TestDamageWhileRunningNeverYieldsAPartialView(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := open(t, dir)
	s.Confirm("other", header("x"))
	waitWritten(t, s)
	saveView(s, service("a", 1, 1))
	waitWritten(t, s)
	_, err := s.disk.file.WriteAt([]byte("rot"), s.disk.size-3)
	require.NoError(t, err)
	require.NoError(t, os.Remove(filepath.Join(dir, journalName))) // forces a rewrite

	saveView(s, service("b", 1, 1))
	waitWritten(t, s)
	require.ErrorIs(t, s.Problem(), errCorrupt)
	saveView(s, service("c", 1, 1))
	s.Close()
	after := open(t, dir)
	requireNoView(t, after, "e")
	requireView(t, after, "other")
}

func TestReadOnlyFolderIsStillRestored(t *testing.T) {
	t.Parallel()
	if os.Geteuid() == 0 {
		t.Skip("permissions do not bind root")
	}
	dir := t.TempDir()
	s := open(t, dir)
	saveView(s, service("a", 1, 1))
	s.Close()
	for _, name := range []string{journalName, lockName} {
		require.NoError(t, os.Chmod(filepath.Join(dir, name), 0o400))
	}
	s = open(t, dir)
	require.ErrorIs(t, s.Problem(), os.ErrPermission)
	requireView(t, s, "e", service("a", 1, 1))
}
