package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxFiles bounds one folder.
const maxFiles = 10_000

// Read returns the files at the paths. A folder gives its .yaml, .yml and
// .json files in order of name. It fails only if a path itself is not there.
func Read(paths []string) ([]Document, error) {
	var documents []Document
	seen := map[string]bool{}
	for _, path := range paths {
		files, err := list(path)
		if err != nil {
			return nil, fmt.Errorf("config %s: %w", path, err)
		}
		for _, file := range files {
			if key := absolute(file); !seen[key] {
				seen[key] = true
				documents = append(documents, readFile(file))
			}
		}
	}
	return documents, nil
}

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}

// list returns the config files of a folder, or else the path itself.
func list(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	if !info.IsDir() {
		return []string{filepath.Clean(path)}, nil
	}
	children, err := os.ReadDir(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	var files []string
	for _, child := range children {
		if isConfigName(child.Name()) && !child.IsDir() {
			files = append(files, filepath.Join(path, child.Name()))
		}
	}
	if len(files) > maxFiles {
		return nil, fmt.Errorf("more than the limit of %d files", maxFiles)
	}
	return files, nil
}

// isConfigName leaves out editors' backups and locks, and a ConfigMap's ..data.
func isConfigName(name string) bool {
	return !strings.ContainsAny(name[:1], ".#~") &&
		slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

func readFile(path string) Document {
	data, err := readLimited(path)
	return Document{Origin: path, Data: data, Err: withoutPath(err)}
}

func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > MaxBytes {
		return nil, errTooLarge
	}
	// Sized exactly, since a buffer that doubles would set the peak of memory.
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	_, err = data.ReadFrom(io.LimitReader(file, MaxBytes+1))
	return data.Bytes(), err
}

func withoutPath(err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return cause.Err
	}
	return err
}
