package kustomize

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"
)

// JobName is the name under which a worker must serve Run.
const JobName = "kustomize"

const notAFile = "it is not a file"

// Job is all that one run of kustomize may read.
type Job struct {
	Root  string
	Files map[string][]byte
	// Directories leads from an entry of one inclusion to the directory of the next.
	Directories map[string]string
}

// Output is an object that kustomize built. Its identity is given apart, so that sorting needs no parsing.
type Output struct {
	metav1.TypeMeta
	Namespace, Name string
	JSON            json.RawMessage
}

func jsonOf(built []Output) []json.RawMessage {
	objects := make([]json.RawMessage, len(built))
	for i, o := range built {
		objects[i] = o.JSON
	}
	return objects
}

// Run runs kustomize. It belongs in a worker: kustomize has global state, and may exit or never return.
func Run(job Job) (built []Output, err error) {
	builtin := openapi.GetSchemaVersion()
	defer func() {
		// The built-in schema is slow to parse, so it is kept; a build's own must not reach the next build.
		if openapi.GetSchemaVersion() != builtin {
			openapi.ResetOpenAPI()
		}
		if fault := recover(); fault != nil {
			openapi.ResetOpenAPI()
			built, err = nil, fmt.Errorf("kustomize failed: %v", fault)
		}
	}()
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions, options.Reorder = types.LoadRestrictionsNone, krusty.ReorderOptionUnspecified
	resources, err := krusty.MakeKustomizer(options).Run(jobFiles{Job: job}, job.Root)
	if err != nil {
		return nil, err
	}
	for _, resource := range resources.Resources() {
		data, err := resource.MarshalJSON()
		if err != nil {
			return nil, err
		}
		kind := metav1.TypeMeta{APIVersion: resource.GetApiVersion(), Kind: resource.GetKind()}
		built = append(built, Output{TypeMeta: kind, Namespace: resource.GetNamespace(), Name: resource.GetName(), JSON: data})
	}
	return built, nil
}

// jobFiles has the two methods that a build of local files calls. On Windows, kustomize joins their names with backslashes.
type jobFiles struct {
	filesys.FileSystem
	Job
}

func (f jobFiles) ReadFile(name string) ([]byte, error) {
	if data, has := f.Files[path.Clean(filepath.ToSlash(name))]; has {
		return data, nil
	}
	return nil, errors.New(notAFile)
}

func (f jobFiles) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	name = path.Clean(filepath.ToSlash(name))
	if dir, has := f.Directories[name]; has {
		return filesys.ConfirmedDir(dir), "", nil
	}
	if _, has := f.Files[name]; has {
		return filesys.ConfirmedDir(path.Dir(name)), path.Base(name), nil
	}
	return "", "", fs.ErrNotExist
}
