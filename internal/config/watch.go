package config

import (
	"context"
	"log/slog"
	"path/filepath"
	"runtime"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// rescanEvery catches what raises no event: a network disk, a symlink's far target.
	rescanEvery = time.Second
	// scanPause folds a burst of events into one scan, and paces scans while a file settles.
	scanPause = 20 * time.Millisecond
)

// Watch calls changed with the files at the paths, at once and after each edit,
// until ctx ends. A file that has not changed comes released, so give every call's
// documents to one Loader. Watch fails only at the start, as Read does.
func Watch(ctx context.Context, paths []string, changed func([]Document)) error {
	var (
		events <-chan fsnotify.Event
		errs   <-chan error
	)
	notifier, err := fsnotify.NewWatcher()
	if err != nil {
		slog.Warn("Config edits are noticed only once a second", "error", err)
	} else {
		defer notifier.Close()
		events, errs = notifier.Events, notifier.Errors
	}
	subscribe := func() {
		for _, path := range paths {
			if notifier != nil {
				// Again at each scan, for a folder that was replaced. The rescan covers a failure.
				_ = notifier.Add(folderOf(path))
			}
		}
	}
	subscribe()
	files, err := newTracker(paths)
	if err != nil {
		return err
	}
	changed(files.documents())

	due := time.Now().Add(scanPause)
	timer := time.NewTimer(scanPause)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-errs: // events were lost
			files.distrustEvents()
		case event := <-events:
			// Only inotify reports every write, so only there does the lack of one prove a rename.
			files.note(filepath.Clean(event.Name), event.Has(fsnotify.Create) && runtime.GOOS == "linux", event.Has(fsnotify.Write))
			// A log file beside the config must not keep us scanning.
			if !event.Has(fsnotify.Write) || files.tracks(filepath.Clean(event.Name)) {
				if time.Until(due) > scanPause {
					due = time.Now().Add(scanPause)
					timer.Reset(scanPause)
				}
			}
		case <-timer.C:
			subscribe()
			edited, settling := files.scan(time.Now())
			if edited {
				changed(files.documents())
			}
			pause := rescanEvery
			if settling {
				pause = scanPause
			}
			due = time.Now().Add(pause)
			timer.Reset(pause)
		}
	}
}
