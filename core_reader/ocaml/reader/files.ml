(* Reads gcwhy's request, and finds the build files that belong to the executable.

   The request has a line for each fact, with tabs between the words:
     unit NAME INTERFACE IMPLEMENTATION   the digests that the executable has, in hex, or empty
     file PATH                            a .cmi, .cmt or .cmx file in a build directory
     old PATH                             a file that has not changed since the link
     executable PATH                      the executable in the build directory *)

let request =
  let channel = open_in_bin Sys.argv.(1) in
  really_input_string channel (in_channel_length channel)
  |> String.split_on_char '\n' |> List.map (String.split_on_char '\t')

let paths kind = List.filter_map (function [ k; p ] when k = kind -> Some p | _ -> None) request
let table pairs = let t = Hashtbl.create 64 in List.iter (fun (k, v) -> Hashtbl.add t k v) pairs; t
let attempt f x = try Some (f x) with _ -> None

let memoize f =
  let results = Hashtbl.create 64 in
  fun key ->
    if not (Hashtbl.mem results key) then Hashtbl.add results key (f key);
    Hashtbl.find results key

let units = List.filter_map (function [ "unit"; n; i; x ] -> Some (n, (i, x)) | _ -> None) request
let digests = table units
let old_files = table (List.map (fun path -> (path, ())) (paths "old"))

let build_files =
  table (List.map (fun p -> (String.capitalize_ascii (Filename.basename p), p)) (paths "file"))

let read_cmt = memoize (attempt Cmt_format.read_cmt)

(* The standard library, and the directories that the build took other libraries from. *)
let library_directories = lazy (
  let standard = List.map (Filename.concat Config.standard_library)
      [ ""; "unix"; "threads"; "str"; "compiler-libs" ] in
  List.filter (fun path -> Filename.check_suffix path ".cmt") (paths "file")
  |> List.filter_map read_cmt |> List.concat_map load_path
  |> List.filter (fun directory -> not (Filename.is_relative directory))
  |> List.sort_uniq compare |> List.append standard)

let installed_files name =
  Lazy.force library_directories
  |> List.concat_map (fun directory ->
      List.map (Filename.concat directory) [ String.uncapitalize_ascii name; name ])
  |> List.filter Sys.file_exists

let starts_with prefix = String.starts_with ~prefix

let is_installed path =
  starts_with Config.standard_library path || not (List.mem path (Hashtbl.find_all build_files
    (String.capitalize_ascii (Filename.basename path))))

let candidates name extension =
  match Hashtbl.find_all build_files (name ^ extension) with
  | [] when not (Hashtbl.mem build_files (name ^ ".cmi")) -> installed_files (name ^ extension)
  | found -> found

(* Whether the executable was linked with the same interface, if it has that one at all. *)
let is_same_interface (name, digest) =
  match (digest, Hashtbl.find_opt digests name) with
  | Some digest, Some (linked, _) -> linked = "" || linked = Digest.to_hex digest
  | _ -> true

(* A .cmx file ends with its digest. *)
let cmx_digest path =
  let channel = open_in_bin path in
  Fun.protect ~finally:(fun () -> close_in channel) @@ fun () ->
  seek_in channel (in_channel_length channel - 16);
  Digest.to_hex (really_input_string channel 16)

(* dune keeps the .cmt file in byte/, and the .cmx file in native/. *)
let has_linked_cmx name path =
  let cmx = Filename.remove_extension (Filename.basename path) ^ ".cmx" in
  let is_linked directory =
    attempt cmx_digest (String.concat "/" [ Filename.dirname path; directory; cmx ])
    = Some (snd (Hashtbl.find digests name)) in
  is_linked "." || is_linked "../native"

let rec find_above directory file =
  let path = if Filename.is_relative file then Filename.concat directory file else file in
  let parent = Filename.dirname directory in
  if Sys.file_exists path then Some path
  else if parent = directory then None
  else find_above parent file

(* The digests miss some edits, such as swapping two hidden values. So the .cmt file must have been
   written with the native code before the link, or from a source that is older than the link. If
   the source is there, it must be the same: a build without -bin-annot leaves an old .cmt file. *)
let is_of_linked_source path (cmt : Cmt_format.cmt_infos) =
  let is_old = Hashtbl.mem old_files in
  let compiler = Filename.basename cmt.cmt_args.(0) in
  let is_old_and_native = starts_with "ocamlopt" compiler && is_old path in
  match Option.bind cmt.cmt_sourcefile (find_above (Filename.dirname path)) with
  | Some source ->
    (is_old_and_native || is_old source) && attempt source_digest source = cmt.cmt_source_digest
  | None -> is_old_and_native

(* Several executables of a dune project may each have a module of the same name. *)
let nearest_to_executable files =
  let prefer files directory =
    match List.filter (starts_with directory) files with [] -> files | near -> near in
  paths "executable" |> List.concat_map (fun path ->
      let hidden = Filename.dirname path ^ "/." in
      [ hidden; hidden ^ Filename.remove_extension (Filename.basename path) ^ ".eobjs/" ])
  |> List.fold_left prefer files

let stale = ref [] (* units whose files are from another build *)
let missing = ref [] (* units of the build that lack a .cmt file *)
let add_if_built list name = if Hashtbl.mem build_files (name ^ ".cmi") then list := name :: !list

let interface name =
  let read path =
    match attempt Cmi_format.read_cmi path with
    | Some cmi when cmi.cmi_name = name && is_same_interface (name, List.assoc name cmi.cmi_crcs) ->
      Some cmi.cmi_sign
    | _ -> None in
  match Hashtbl.find_opt digests name with
  | None | Some ("", _) -> None
  | Some _ ->
    let found = List.find_map read (candidates name ".cmi") in
    if Option.is_none found then add_if_built stale name;
    found

let implementation name =
  let read path =
    match read_cmt path with
    | Some ({ cmt_annots = Implementation structure; _ } as cmt)
      when List.for_all is_same_interface cmt.cmt_imports
        && (is_installed path || is_of_linked_source path cmt) ->
      Some (cmt.cmt_source_digest, structure)
    | _ -> None in
  let is_packed path =
    match read_cmt path with Some { cmt_annots = Packed _; _ } -> true | _ -> false in
  match candidates name ".cmt" with
  | files when snd (Hashtbl.find digests name) = "" || List.exists is_packed files -> None
  | [] -> add_if_built missing name; None
  | files ->
    match List.map read (List.filter (has_linked_cmx name) (nearest_to_executable files)) with
    | Some (source, structure) :: others
      when List.for_all (fun other -> Option.map fst other = Some source) others -> Some structure
    | _ -> add_if_built stale name; None
