-- `wrong` tells for each object of this database whether the role in `asked` has too few or too many privileges.
-- `asked` and `levels` are defined by the caller. A kind that no level names allows nothing.
db AS (SELECT datname, datdba, datacl FROM pg_database WHERE datname = current_database()),
schemas AS (
    SELECT n.oid, nspowner, nspacl, nspname !~ '^pg_' AND nspname <> 'information_schema' AS is_ordinary,
           has_schema_privilege(datdba, n.oid, 'USAGE') AS is_reachable
    FROM pg_namespace n, db WHERE nspname !~ '^pg_(toast_)?temp_'
),
relations AS (
    SELECT c.oid, relkind, relowner, relacl, is_ordinary, is_reachable
    FROM pg_class c JOIN schemas s ON s.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
),
defaults (letter, kind, plural) AS (
    VALUES ('r', 'table', 'TABLES'), ('S', 'sequence', 'SEQUENCES'), ('n', 'schema', 'SCHEMAS'),
           ('f', 'uncompared', 'FUNCTIONS'), ('T', 'uncompared', 'TYPES'), ('L', 'uncompared', 'LARGE OBJECTS')
),
-- The owner is null where the database's owner can't name the object.
objects (kind, prefix, target, owner, acl) AS (
    SELECT 'database', '', format('ON DATABASE %I', datname), datdba, datacl FROM db
    UNION ALL
    SELECT CASE WHEN is_ordinary THEN 'schema' ELSE 'system' END, '',
           format('ON SCHEMA %s', oid::regnamespace), nspowner, nspacl
    FROM schemas
    UNION ALL
    SELECT CASE WHEN NOT is_ordinary THEN 'system' WHEN relkind = 'S' THEN 'sequence' ELSE 'table' END, '',
           format('ON %s %s', CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, oid::regclass),
           CASE WHEN is_reachable THEN relowner END, relacl
    FROM relations
    UNION ALL
    SELECT 'column', '', format('(%I) ON TABLE %s', attname, r.oid::regclass),
           CASE WHEN is_reachable THEN relowner END, attacl
    FROM pg_attribute JOIN relations r ON r.oid = attrelid WHERE attacl IS NOT NULL AND NOT attisdropped
    UNION ALL
    SELECT kind, 'ALTER DEFAULT PRIVILEGES ', 'ON ' || plural, datdba, defaclacl
    FROM db CROSS JOIN defaults
    LEFT JOIN pg_default_acl ON defaclrole = datdba AND defaclnamespace = 0 AND defaclobjtype::text = letter
    UNION ALL
    SELECT CASE WHEN defaclrole = datdba AND kind <> 'uncompared' THEN 'default' ELSE kind END,
           format('ALTER DEFAULT PRIVILEGES FOR ROLE %s ', defaclrole::regrole)
               || CASE defaclnamespace WHEN 0 THEN '' ELSE format('IN SCHEMA %s ', defaclnamespace::regnamespace) END,
           'ON ' || plural, defaclrole, defaclacl
    FROM db, pg_default_acl JOIN defaults ON defaclobjtype::text = letter
    WHERE defaclrole <> datdba OR defaclnamespace <> 0
    UNION ALL
    SELECT 'uncompared', '', target, owner, acl FROM (
        SELECT format('ON ROUTINE %s', oid::regprocedure), proowner, proacl FROM pg_proc WHERE proacl IS NOT NULL
        UNION ALL
        SELECT format('ON TYPE %s', oid::regtype), typowner, typacl FROM pg_type WHERE typacl IS NOT NULL
        UNION ALL
        SELECT format('ON FOREIGN SERVER %I', srvname), srvowner, srvacl FROM pg_foreign_server
        UNION ALL
        SELECT format('ON LARGE OBJECT %s', oid), lomowner, lomacl FROM pg_largeobject_metadata WHERE lomacl IS NOT NULL
    ) AS others (target, owner, acl)
    WHERE (SELECT is_leaving FROM asked)
),
compared AS (
    SELECT prefix, target, role, coalesce(allowed, '{}') AS allowed,
           coalesce(pg_has_role(datdba, owner, 'USAGE'), false) AS is_owned,
           ARRAY(SELECT privilege_type || CASE WHEN is_grantable THEN '*' ELSE '' END
                 FROM aclexplode(acl) WHERE grantee = role) AS held
    FROM objects LEFT JOIN levels USING (kind), db, asked
    WHERE kind <> 'uncompared' OR is_leaving
),
wrong AS (
    SELECT *, is_owned AND NOT allowed <@ string_to_array(replace(array_to_string(held, ','), '*', ''), ',') AS lacks,
           NOT held <@ allowed AS exceeds
    FROM compared
)
